"""pypto's distributed test cases: its CSV and JSON files, its golden folders and its comparisons.

Each row runs as a job of its own, with `world_size` ranks and the window that it needs. The operations are MoeDispatch,
MoeDistributedCombine, AllGather, ReduceScatter, AllReduce, AllReduceAddAllReduce and AllGatherAttnPostReduceScatter. A
tile larger than UB is cut up, and a row's tensors may take 8 GiB over all ranks.

A row is skipped if its `skip` or `enable` column says so, or if commsim cannot run it. Without `--golden`, inputs are
drawn by upstream's rules from a fixed seed, and a NumPy reference judges the outputs.
"""
