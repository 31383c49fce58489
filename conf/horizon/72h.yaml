hours: [72]
train: scored
