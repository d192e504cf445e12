//! Any text, as kallsyms and as the formats of `trace_printk`.

#![no_main]

use tracemill_model::Text;
use tracemill_symbols::Kallsyms;
use tracemill_tracefmt::{AsKernel, PrintkFormats, lazy, write_printk};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let symbols = Kallsyms::parse(text.to_vec());
    for symbol in symbols.iter() {
        let found = symbols.containing(symbol.address()).unwrap();
        assert_eq!(found.address(), symbol.address());
        _ = (symbol.name(), symbol.module(), symbol.size());
    }

    let (mut kernel, formats) = (tracemill_fuzz::kernel(text.len()), PrintkFormats::parse(text));
    (kernel.symbols, kernel.printk) = (lazy(|| symbols), lazy(|| formats));
    for address in kernel.printk.addresses() {
        write_printk(&kernel, &AsKernel, address, text, &mut Text::default());
    }
});
