//! `printk_formats`: the constant strings that events refer to by address.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tracemill_model::Text;

use crate::printf::{Split, split, write_binary};
use crate::{Kernel, Spelling};

#[derive(Default)]
pub struct PrintkFormats {
    strings: FxHashMap<u64, Entry>,
    addresses: Vec<u64>,
}

struct Entry {
    listed: Vec<u8>,
    string: Vec<u8>,
    template: OnceLock<Split>,
}

impl PrintkFormats {
    /// Parses lines of `0xADDRESS : "STRING"`, and skips any others.
    pub fn parse(text: &[u8]) -> Self {
        let strings = text.split(|byte| *byte == b'\n').filter_map(|line| {
            let (address, rest) = line.split_at(memchr::memchr(b':', line)?);
            let address = str::from_utf8(address).ok()?.trim().strip_prefix("0x")?;
            let listed = rest[1..].trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
            let entry = Entry {
                listed: listed.to_vec(),
                string: unescape(listed),
                template: OnceLock::new(),
            };
            Some((u64::from_str_radix(address, 16).ok()?, entry))
        });
        let strings: Vec<_> = strings.collect();
        let addresses = strings.iter().map(|(address, _)| *address).collect();
        Self { strings: strings.into_iter().collect(), addresses }
    }

    pub fn string(&self, address: u64) -> Option<&[u8]> {
        self.strings.get(&address).map(|entry| &*entry.string)
    }

    /// A string as the file lists it, with its escapes.
    pub fn listed(&self, address: u64) -> Option<&[u8]> {
        self.strings.get(&address).map(|entry| &*entry.listed)
    }

    /// In rising order, and each as often as the file lists it.
    pub fn addresses(&self) -> Vec<u64> {
        let mut addresses = self.addresses.clone();
        addresses.sort_unstable();
        addresses
    }
}

/// Writes a `trace_printk` from its packed `arguments`; `None` if its template is not known.
pub fn write_printk(
    kernel: &Kernel,
    spelling: &dyn Spelling,
    template_address: u64,
    arguments: &[u8],
    out: &mut Text,
) -> Option<()> {
    let entry = kernel.printk.strings.get(&template_address)?;
    let template = entry.template.get_or_init(|| split(&entry.string, kernel.abi));
    write_binary(template, arguments, (kernel, spelling), out);
    Some(())
}

/// The kernel escapes newlines, tabs and quotes here, but not backslashes.
fn unescape(mut listed: &[u8]) -> Vec<u8> {
    let mut string = Vec::with_capacity(listed.len());
    loop {
        let (byte, rest) = match listed {
            [] => return string,
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'"', rest @ ..] => (b'"', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        string.push(byte);
        listed = rest;
    }
}
