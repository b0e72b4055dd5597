//! PostgreSQL's types: values, codecs and Arrow forms.
