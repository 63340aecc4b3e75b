// A server that was built against an old glibc, as conda-forge's is, includes this header. Today's glibc has
// moved all of it into locale.h. A system that still has the real one finds that first.
#pragma once
