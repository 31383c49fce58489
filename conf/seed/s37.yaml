value: 37
