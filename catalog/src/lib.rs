//! An Apache Hop project, read into one immutable model.
