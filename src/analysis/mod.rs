//! Blocks, edges, loops and hot regions, from decoded fields alone.
