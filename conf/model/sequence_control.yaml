defaults: [bigru, _self_]

name: sequence_control
role: control # always reported, never selected
neutral_sequence: true
