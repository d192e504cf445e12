//! The kernel's conversions and `%p` extensions.

use crate::event::{ABIS, BE32, BE64, Event, LE32, LE64, encode, words};

/// Each case is a conversion, its arguments and its text.
#[track_caller]
fn check(event: &Event, cases: &[(&str, &str, &str)]) {
    for (conversion, arguments, expected) in cases {
        event.check(&[(&format!(r#""{conversion}", {arguments}"#), expected)]);
    }
}

/// Each case is a conversion and its text for a pointer to `memory`.
#[track_caller]
fn check_memory(event: Event, memory: &[u8], cases: &[(&str, &str)]) {
    let event = event.bytes("u8 memory[]", memory);
    cases.iter().for_each(|case| check(&event, &[(case.0, "REC->memory", case.1)]));
}

#[test]
fn numbers() {
    check(
        &Event::new(LE64),
        &[
            ("%d %i %u", "-1, -1, -1", "-1 -1 4294967295"),
            ("%x %X %o", "0xbeef, 0xbeef, 8", "beef BEEF 10"),
            ("%hhd %hhu %hd %hx", "200, -1, 40000, -1", "-56 255 -25536 ffff"),
            ("%lld %Lx", "1ULL << 63, -1LL", "-9223372036854775808 ffffffffffffffff"),
            ("%5d|%-5d|%05d|%-05d|", "-42, -42, -42, -42", "  -42|-42  |-0042|-42  |"),
            ("%+d|% d|%+u|%+ d", "1, 1, 1, 1", "+1| 1|1|+1"),
            ("%.4d|%7.4x|%02x", "-5, 10, 0x123", "-0005|   000a|123"),
            ("%#x %#X %#o %#06x %#6x", "255, 255, 8, 1, 1", "0xff 0XFF 010 0x0001    0x1"),
            ("%*d|%*d|%.*d", "3, 1, -3, 2, 2, 3", "  1|2  |03"),
            ("%020llx", "1ULL", "00000000000000000001"),
        ],
    );
}

#[test]
fn numbers_where_libc_differs() {
    check(&Event::new(LE64), &[("%#x", "0", "0x0"), ("%.0d", "0", "0"), ("%06.3d", "7", "000007")]);
}

#[test]
fn words_and_pointers_are_as_wide_as_the_kernels() {
    for (conversion, argument, wide, narrow) in [
        ("%lx", "-1L", "ffffffffffffffff", "ffffffff"),
        ("%zu", "(size_t)-1", "18446744073709551615", "4294967295"),
        ("%td", "-2L", "-2", "-2"),
        ("%p", "(void *)0xab", "00000000000000ab", "000000ab"),
        ("%px", "(void *)0", "0000000000000000", "00000000"),
        ("%pK", "(void *)0xab", "00000000000000ab", "000000ab"),
        ("%6p", "(void *)0xab", "    ab", "    ab"),
        ("%pe", "(void *)0xab", "00000000000000ab", "000000ab"),
    ] {
        check(&Event::new(BE64), &[(conversion, argument, wide)]);
        check(&Event::new(LE32), &[(conversion, argument, narrow)]);
    }
}

#[test]
fn strings_and_characters() {
    check(
        &Event::new(LE64).word("const char * name", 0xc010_0000),
        &[
            ("%5s|%-5s|%1s", r#""ab", "ab", "ab""#, "   ab|ab   |ab"),
            ("%.2s|%4.1s|%.0s|", r#""abc", "abc", "abc""#, "ab|   a||"),
            ("%.*s|%.*s|", r#"2, "abc", -1, "abc""#, "ab||"),
            ("%c%3c%-2c|", "'a', 0x162, 'c'", "a  bc |"),
            ("%s", "REC->name", "constant"),
        ],
    );
}

#[test]
fn symbols_and_errors() {
    let cases = [
        ("%ps", "0xc0001044", "beta"),
        ("%pS", "0xc0001044", "beta+0x4/0xc0"),
        ("%pf %pF", "0xc0001000, 0xc0001000", "alpha alpha+0x0/0x40"),
        ("%ps|%pS", "0xd0000004, 0xd0000004", "gamma [demo]|gamma+0x4/0x20 [demo]"),
        ("%pB %pB", "0xc0001040, 0xc0001044", "alpha+0x40/0x40 beta+0x4/0xc0"),
        ("%ps %pS", "0x1234, 0", "0x1234 0x0"),
        ("%-7ps|", "0xc0001000", "alpha  |"),
        ("%pe %pe %pe", "-1L, -22L, -110L", "-EPERM -EINVAL -ETIMEDOUT"),
        ("%pe %pe %pe", "-133L, -517L, -524L", "-EHWPOISON -EPROBE_DEFER -ENOTSUPP"),
        ("%pe %pe", "-41L, -1234L", "-41 -1234"),
    ];
    ABIS.iter().for_each(|abi| check(&Event::new(*abi), &cases));
}

#[test]
fn bytes() {
    let memory: Vec<u8> = (0xa0..0xb0).collect();
    let cases = [
        ("%pM", "a0:a1:a2:a3:a4:a5"),
        ("%pMR", "a5:a4:a3:a2:a1:a0"),
        ("%pMF", "a0-a1-a2-a3-a4-a5"),
        ("%pm", "a0a1a2a3a4a5"),
        ("%pMignored!", "a0:a1:a2:a3:a4:a5!"),
        ("%ph", "a0"),
        ("%3ph", "a0 a1 a2"),
        ("%3phC", "a0:a1:a2"),
        ("%3phD", "a0-a1-a2"),
        ("%3phN", "a0a1a2"),
        ("%pU", "a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf"),
        ("%pUB", "A0A1A2A3-A4A5-A6A7-A8A9-AAABACADAEAF"),
        ("%pUl", "a3a2a1a0-a5a4-a7a6-a8a9-aaabacadaeaf"),
    ];
    ABIS.iter().for_each(|abi| check_memory(Event::new(*abi), &memory, &cases));
    check_memory(Event::new(LE64), &[0xee; 80], &[("%70phN", &"ee".repeat(64))]);
    check(&Event::new(LE64), &[("%pM", "NULL", "(null)"), ("[%*ph]", r#"0, "a""#, "[]")]);
}

#[test]
fn escapes() {
    check_memory(
        Event::new(LE64),
        b"a \n\\\x1b\0\x01",
        &[
            ("%7pE", r"a \n\\e\0\001"),
            ("%7pEhp", r"a \x0a\\x1b\x00\x01"),
            ("%4pEcs", r"a \n\\"),
            ("%2pEo", r"\141\040"),
        ],
    );
}

#[test]
fn ipv4_addresses() {
    for (abi, host) in [(LE64, "1.20.0.192"), (BE32, "192.0.20.1")] {
        let cases = [
            ("%pI4", "192.0.20.1"),
            ("%pi4", "192.000.020.001"),
            ("%pI4l", "1.20.0.192"),
            ("%pI4h", host),
            ("%12pI4", "  192.0.20.1"),
        ];
        check_memory(Event::new(abi), &[192, 0, 20, 1], &cases);
    }
}

#[test]
fn ipv6_addresses() {
    for (groups, conversion, expected) in [
        ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 1], "%pI6", "2001:0db8:0000:0000:0000:0000:0000:0001"),
        ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 1], "%pi6", "20010db8000000000000000000000001"),
        ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 1], "%pI6c", "2001:db8::1"),
        ([0; 8], "%pI6c", "::"),
        ([1, 0, 2, 3, 4, 5, 6, 7], "%pI6c", "1:0:2:3:4:5:6:7"),
        ([1, 0, 0, 2, 3, 0, 0, 4], "%pI6c", "1::2:3:0:0:4"),
        ([1, 0, 0, 2, 3, 0, 0, 0], "%pI6c", "1:0:0:2:3::"),
        ([0, 0, 0, 0, 0, 0xffff, 0xc000, 0x201], "%pI6c", "::ffff:192.0.2.1"),
        ([0xfe80, 0, 0, 0, 0, 0x5efe, 0xc000, 0x201], "%pI6c", "fe80::5efe:192.0.2.1"),
    ] {
        check_memory(Event::new(LE64), &encode(BE64, 2, &groups), &[(conversion, expected)]);
    }
}

#[test]
fn socket_addresses() {
    for abi in ABIS {
        let v4 = [encode(abi, 2, &[2]), vec![1, 187, 192, 0, 2, 1]].concat();
        check_memory(Event::new(abi), &v4, &[("%pIS", "192.0.2.1"), ("%pISpc", "192.0.2.1:443")]);
        let rest = encode(BE64, 2, &[443, 0xf000, 9, 0, 0, 0, 0, 0, 0, 0, 1]);
        let v6 = [encode(abi, 2, &[10]), rest, encode(abi, 4, &[3])].concat();
        let cases = [("%pISc", "::1"), ("%pISpc", "[::1]:443"), ("%pISpfsc", "[::1]:443/9%3")];
        check_memory(Event::new(abi), &v6, &cases);
        check_memory(Event::new(abi), &[0; 28], &[("%pISpc", "(einval)")]);
    }
}

#[test]
fn bit_maps() {
    for abi in ABIS {
        let map: &[u64] = if abi.word.size() == 8 { &[0x3_0000_010f] } else { &[0x10f, 3] };
        let cases = [("%40pb", "03,0000010f"), ("%6pb", "0f"), ("%40pbl", "0-3,8,32-33")];
        check_memory(Event::new(abi), &words(abi, map), &cases);
    }
}

#[test]
fn a_physical_address_is_as_wide_as_its_field() {
    for (abi, size, expected) in
        [(LE64, 8, "0x0000000000001234"), (BE32, 8, "0x0000000000001234"), (BE32, 4, "0x00001234")]
    {
        let event = Event::new(abi).unsigned("dma_addr_t bus", size, 0x1234);
        check(&event, &[("%pa", "&REC->bus", expected), ("%pad", "&REC->bus", expected)]);
    }
}

#[test]
fn times_ranges_and_codes() {
    for abi in [LE64, BE64] {
        let cases = [
            ("%ptT", "2024-02-29T23:59:58"),
            ("%ptTs", "2024-02-29 23:59:58"),
            ("%ptTd", "2024-02-29"),
            ("%ptTt", "23:59:58"),
            ("%ptSp", "1709251198.000000005"),
        ];
        check_memory(Event::new(abi), &words(abi, &[1_709_251_198, 5]), &cases);
        let cases = [
            ("%pra", "[range 0x0000000000000010-0x000000000000001f]"),
            ("%pNF", "0x0000000000000010"),
        ];
        check_memory(Event::new(abi), &words(abi, &[16, 31]), &cases);
        let cases = [("%p4cc", "NV12 little-endian (0x3231564e)")];
        check_memory(Event::new(abi), &encode(abi, 4, &[0x3231_564e]), &cases);
    }
}
