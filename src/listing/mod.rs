//! Rows of role-tagged spans and gutter cells, shared by every output.
