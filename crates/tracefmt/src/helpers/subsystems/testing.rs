//! Calls a helper by name.

use tracemill_model::{ByteOrder, IntType, Text};

use crate::helpers::{Argument, Call, Helper, Output};
use crate::{Abi, AsKernel, Kernel, Release};

/// What the helper gives, or `None` if it is shown raw. An empty `release` is an unknown one.
pub(super) fn call(release: &str, name: &str, arguments: &[Argument<'_>]) -> Option<String> {
    let mut kernel = Kernel::new(Abi { order: ByteOrder::Little, word: IntType::U64 });
    kernel.release = Release::parse(release);
    let helper = Helper::find(name).unwrap();
    let call = Call { name: helper.name, arguments, kernel: &kernel, spelling: &AsKernel };
    match helper.output {
        Output::Int(_, compute) => compute(&call).map(|value| value.to_string()),
        Output::Text(write) => {
            let mut out = Text::default();
            write(&call, &mut out)?;
            Some(String::from_utf8_lossy(out.as_bytes()).into_owned())
        }
    }
}

pub(super) fn with_numbers(release: &str, name: &str, numbers: &[u64]) -> Option<String> {
    call(release, name, &numbers.iter().copied().map(Argument::Number).collect::<Vec<_>>())
}

/// Parses bytes written as `28 00 ff`.
pub(super) fn bytes(hex: &str) -> Vec<u8> {
    hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}
