//! Generated input, good and bad.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tracemill_model::Scratch;
use tracemill_tracefmt::{Btf, Format, PrintkFormats, event_type};

use crate::btf::{sample, vmlinux};
use crate::event::{ABIS, Event, LE64, render, text};
use crate::expressions::numbers;

/// Uses most of the grammar, and has a space between all its tokens.
const ARGUMENT: &str = r#"( { const char * ret = p -> buffer + p -> len ;
    static const char * names [ ] = { "a" , [ 2 ] = "b" } ;
    union { u32 w ; u8 by [ 4 ] ; struct { int lo : 4 , hi : 28 ; } ; } u = { . w = REC->count } ;
    for ( int i = 0 ; i < sizeof ( REC->list ) / 2 ; i ++ ) u . hi += REC->list [ i ] << 1 ;
    switch ( u . lo ) { case 1 : break ; default : u . by [ 1 ] ^= ( typeof ( u . w ) ) ~ 0 ; }
    if ( REC->yes && ! REC->tiny ) trace_seq_printf ( p , "%*ph%s" , 2 , & REC->wide , names [ 2 ] ) ;
    REC->byte ? __print_flags ( REC->half , "|" , { 1 , "x" } ) : __print_hex ( ret , 1 ) ; } )"#;

#[test]
fn the_argument_is_good_before_it_is_damaged() {
    numbers(LE64).check_strings(&[(ARGUMENT, "x|0xfffe")]);
}

/// Replaces, drops or repeats some of `items`.
fn mutated<T: Clone + std::fmt::Debug>(
    items: Vec<T>,
    other: impl Strategy<Value = T>,
) -> impl Strategy<Value = Vec<T>> {
    vec((any::<Index>(), other, 0..4), 1..4).prop_map(move |edits| {
        let mut items = items.clone();
        for (index, other, edit) in edits {
            let index = index.index(items.len());
            match edit {
                0 => drop(items.remove(index)),
                1 => items.insert(index, other),
                _ => items[index] = other,
            }
        }
        items
    })
}

fn damaged_argument() -> impl Strategy<Value = String> {
    let tokens: Vec<_> = ARGUMENT.split_whitespace().collect();
    let extremes = ["0", "64", "-1", "~0ULL", "(1<<31)", "u64", "void", "%", ">>", "while"];
    mutated(tokens.clone(), select([&tokens[..], &extremes, &extremes].concat()))
        .prop_map(|tokens| tokens.join(" "))
}

/// An expression of `int`s, fully parenthesised, and its value.
fn int_expression() -> impl Strategy<Value = (String, i32)> {
    type Operation = fn(i32, i32) -> i32;
    let operators: Vec<(&str, Operation)> = vec![
        ("+", i32::wrapping_add),
        ("-", i32::wrapping_sub),
        ("*", i32::wrapping_mul),
        ("&", |a, b| a & b),
        ("^", |a, b| a ^ b),
        ("<", |a, b| (a < b).into()),
        ("+ 0U <", |a, b| (a.cast_unsigned() < b.cast_unsigned()).into()),
        ("&&", |a, b| (a != 0 && b != 0).into()),
        ("?:", |a, b| if a != 0 { a } else { b }),
        ("+ (s8)", |a, b| a.wrapping_add(b << 24 >> 24)),
        ("| (u16)", |a, b| a | b & 0xffff),
    ];
    let fields = vec![("REC->byte", 200), ("REC->tiny", -3), ("REC->error", -11), ("0", 0)];
    let leaf = prop_oneof![
        select(fields).prop_map(|(text, value)| (text.to_owned(), value)),
        (0..i32::MAX).prop_map(|value| (value.to_string(), value)),
    ];
    leaf.prop_recursive(5, 32, 2, move |inner| {
        (inner.clone(), select(operators.clone()), inner).prop_map(|(a, (mark, apply), b)| {
            (format!("({} {mark} {})", a.0, b.0), apply(a.1, b.1))
        })
    })
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(1000))]

    #[test]
    fn arithmetic_agrees_with_rusts((expression, value) in int_expression(), abi in select(&ABIS)) {
        numbers(abi).check_values(&[(&expression, value.into())]);
    }

    #[test]
    fn padding_agrees_with_rusts(value: i64, shift in 0..64, width in 1..30usize) {
        let value = value >> shift;
        let event = Event::new(LE64).signed("s64 n", 8, value);
        let conversions = ["%Wlld", "%-Wllu", "%+0Wlld", "%0Wllx", "%#0Wllx", "%Wllo"];
        let template = conversions.join("|").replace('W', &width.to_string());
        let unsigned = value.cast_unsigned();
        let expected = format!(
            "{value:width$}|{unsigned:<width$}|{value:+0width$}|{value:0width$x}|\
             {value:#0width$x}|{value:width$o}"
        );
        prop_assert_eq!(event.print(&format!(r#""{template}"{}"#, ", REC->n".repeat(6))), expected);
    }

    #[test]
    fn a_damaged_argument_spoils_no_other(argument in damaged_argument(), abi in select(&ABIS)) {
        let printed = numbers(abi).print(&format!(r#""%d %s.", REC->error, {argument}"#));
        prop_assert!(printed.starts_with("-11 ") && printed.ends_with('.'), "{printed}");
    }

    #[test]
    fn any_conversion_takes_any_memory(
        conversion in "%[-+ #0]{0,2}[0-9]{0,3}(\\.[0-9]?)?(p[a-zA-Z4][a-zST46]{0,3}|l{0,2}[dxoc]|s)",
        memory in vec(any::<u8>(), 1..40),
        abi in select(&ABIS),
    ) {
        let event = Event::new(abi).bytes("u8 memory[]", &memory);
        let printed = event.print(&format!(r#""[{conversion}]", REC->memory"#));
        prop_assert!(printed.starts_with('[') && printed.ends_with(']'), "{printed}");
    }

    #[test]
    fn a_damaged_file_prints_the_same_whatever_came_before(
        file in mutated(
            numbers(LE64).located("__rel_loc char[] s", b"").file(&format!(
                r#""%s %s", __get_rel_str(s), {ARGUMENT}"#
            )).into_bytes(),
            prop_oneof![any::<u8>(), select(&b"0123456789[]*;:\"\n"[..])],
        ),
        payloads in [vec(0..=255u8, 0..80), vec(0..=3u8, 0..80)],
    ) {
        let message = event_type(Format::parse("demo", &file), &Event::new(LE64).kernel).message;
        let mut scratch = Scratch::default();
        for payload in &payloads {
            let reused = text(|out| message.write(payload, &mut scratch, out));
            prop_assert_eq!(reused, render(&*message, payload));
        }
    }

    #[test]
    fn damaged_btf_spoils_only_what_needs_it(
        edits in vec((any::<Index>(), prop_oneof![any::<u8>(), 0..12u8]), 1..6),
    ) {
        let mut bytes = vmlinux(LE64).bytes();
        edits.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
        match Btf::from_bytes("vmlinux", bytes) {
            Err(error) => prop_assert!(error.to_string().starts_with("vmlinux: ")),
            Ok(btf) => {
                let printed = sample(LE64, btf).print(
                    r#""%d %d %d %d %d =%u", BUSY, (level_t)1, REC->item.pair[1], REC->item.top,
                    ({ union role role = { 1 }; role.mode = 2; role.level; }), REC->state"#,
                );
                prop_assert!(printed.ends_with(" =3"), "{printed}");
            }
        }
    }

    #[test]
    fn a_printk_string_is_found_among_any_lines(
        noise in "[0-9x:\" \\\\\n]{0,40}",
        string in "[a-z%: \"\n\t]{0,20}",
    ) {
        let listed = string.replace('\n', "\\n").replace('\t', "\\t").replace('"', "\\\"");
        let formats = PrintkFormats::parse(format!("{noise}\n0xabc : \"{listed}\"\n{noise}").as_bytes());
        prop_assert_eq!(formats.string(0xabc), Some(string.as_bytes()));
    }
}
