value: 23
