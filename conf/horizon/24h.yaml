hours: [24]
train: scored
