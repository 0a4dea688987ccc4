//! otf2
