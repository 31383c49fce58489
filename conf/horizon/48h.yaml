hours: [48]
train: scored
