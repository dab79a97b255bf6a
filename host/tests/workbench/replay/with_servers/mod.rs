mod kafka;
mod others;
