//! The options in a client's first message. Both collectors skip those that they do not know.

use std::time::Duration;

/// The latest version of the extension.
pub(crate) const EXTENSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    /// Without the extension, pages go by TCP and not by UDP.
    pub uses_tcp: bool,
    pub uses_vsock: bool,
    /// The latest version that the client speaks, or 0.
    pub extension: u32,
    pub max_size: Option<u64>,
    pub keep: Option<Duration>,
}

impl Terms {
    pub fn from_options(options: &[&str]) -> Self {
        let number = |name| {
            let values = options.iter().filter_map(|option| option.split_once('='));
            values.filter(|(key, _)| *key == name).find_map(|(_, value)| value.parse::<u64>().ok())
        };
        Self {
            uses_tcp: options.contains(&"tcp"),
            uses_vsock: options.contains(&"vsock"),
            extension: number("tracemill").map_or(0, |v| u32::try_from(v).unwrap_or(u32::MAX)),
            max_size: number("max-size"),
            keep: number("keep-ns").map(Duration::from_nanos),
        }
    }

    pub fn to_options(&self) -> Vec<String> {
        let nanoseconds = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let options = [
            self.uses_tcp.then(|| "tcp".to_owned()),
            self.uses_vsock.then(|| "vsock".to_owned()),
            (self.extension > 0).then(|| format!("tracemill={}", self.extension)),
            self.max_size.map(|size| format!("max-size={size}")),
            self.keep.map(|time| format!("keep-ns={}", nanoseconds(time))),
        ];
        options.into_iter().flatten().collect()
    }
}
