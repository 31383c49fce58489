value: 11
