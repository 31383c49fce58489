defaults: [bigru, _self_]

name: bilstm
cell: lstm
