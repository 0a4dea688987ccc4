//! What Perfetto and OTF2 have in common.
