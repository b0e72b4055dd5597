//! Source systems: drivers, pools and dialects.
