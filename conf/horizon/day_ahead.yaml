day_ahead: true # every hour of the next local day; the hours follow from issue.times and issue.timezone
hours: null
train: hourly
