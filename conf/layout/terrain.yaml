use: true
elevation: null # a file, a folder or a pattern of tiles; by default elevation.tif or elevation/
surface: null # the same for the top of trees and buildings, in metres above sea level
sea: zero # how the raster marks the sea: zero, below_zero, void or none
fine_metres: null # a cell of the fine patch; by default the raster's pixel, and at least 10
wide_metres: null # by default 4 to 16 times as much
