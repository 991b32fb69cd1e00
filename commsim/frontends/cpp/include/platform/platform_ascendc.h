// Samples include this for their host half. Here the job is the host, and reads the chip's figures from `rank.chip`.
#pragma once
