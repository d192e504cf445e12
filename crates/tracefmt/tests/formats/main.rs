//! Format files and payloads in, the kernel's text out.
#![cfg(test)]

mod btf;
mod btf_builder;
mod builtin;
mod event;
mod expressions;
mod fields;
mod helpers;
mod limits;
mod printf;
mod properties;
mod raw;
mod statements;
