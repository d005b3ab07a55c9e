//! The full-screen interface: key to action, action to state, state to frame.
