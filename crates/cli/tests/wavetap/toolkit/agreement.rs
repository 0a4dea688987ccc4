//! Every format agrees.
