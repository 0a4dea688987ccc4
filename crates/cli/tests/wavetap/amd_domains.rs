//! amd_domains
