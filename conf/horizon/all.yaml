hours: [24, 48, 72] # scored
train: hourly # scored, hourly (every hour up to the last scored one) or a list
