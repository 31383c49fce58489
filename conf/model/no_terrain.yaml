defaults: [lightgbm, _self_]

name: no_terrain
role: control # always reported, never selected
without: [terrain, elevation]
