// Operators include this for the tiling structs of the high-level APIs, which commsim lacks. Most use none of them.
#pragma once
