//! Tests from outside, against real servers and clients.
