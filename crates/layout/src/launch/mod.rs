//! Parameter blocks that the planner fills in and the copy kernels read.
