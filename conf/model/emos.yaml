_target_: windexp.models.emos.Emos
name: emos
role: baseline
