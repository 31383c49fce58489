defaults: [terrain, _self_]

name: terrain_pretrained
pretrain_steps: 300
