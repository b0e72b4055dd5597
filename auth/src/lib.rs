//! Users, credentials, grants and keys, and the state that stores them.
