kind: auto # the site's frozen split, derived from its data the first time
seen_before: false # true, or a reason: the test period was seen elsewhere
new_snapshot: false # keep the dates, and pin the data as it is now
