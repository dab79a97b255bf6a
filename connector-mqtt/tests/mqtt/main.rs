//! The built program and plugin against real Mosquitto and RocketMQ, with their own clients on the
//! other side.

mod aliyun;
mod contract;
mod example;
mod faults;
mod files;
mod limits;
mod observing;
mod options;
mod preview;
mod replicas;
mod scripted;
mod sessions;
mod standard;
mod support;
mod windows;
