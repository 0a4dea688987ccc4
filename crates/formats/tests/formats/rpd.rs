//! rpd
