defaults: [bigru, _self_]

name: bigru_attention
attention: true
