//! Events that the kernel prints with code of its own.

use tracemill_model::Role;
use tracemill_tracefmt::{Abi, ContextColumn};

use crate::btf::with_btf;
use crate::btf_builder::BtfBuilder;
use crate::event::{ABIS, Event, LE64, encode, release, render, text, words};

const ALPHA: u64 = 0xc000_1000;
const IN_BETA: u64 = 0xc000_1044;
const IN_MODULE: u64 = 0xd000_0004;

#[track_caller]
fn check(event: &Event, expected: &str) {
    event.check(&[(r#""not what the kernel prints""#, expected)]);
}

fn function(event: Event, address: u64, parent: u64) -> Event {
    let event = event.named("ftrace:function").word("unsigned long ip", address);
    event.word("unsigned long parent_ip", parent)
}

#[test]
fn functions() {
    for abi in ABIS {
        check(&function(Event::new(abi), ALPHA, IN_BETA), "alpha <-beta");
        check(&function(Event::new(abi), IN_MODULE, 0x1234), "gamma <-0x00001234");
        check(&function(Event::new(abi), ALPHA, 0), "alpha");
    }
}

#[test]
fn arguments_are_named_by_btf() {
    for abi in ABIS {
        let mut btf = BtfBuilder::new(abi);
        let (int, mode) = (btf.int(4, true), btf.enumeration("mode", 4, &[("FAST", 2)]));
        let pointer = btf.pointer(int);
        btf.function("alpha", &[("fd", int), ("at", pointer), ("mode", mode)]);
        let registers = words(abi, &[u64::MAX, 0x10, 2, 4, 5, 6]);
        let call = |address, registers: &[u8]| {
            let event = function(with_btf(abi, btf.build()), address, 0);
            event.open("unsigned long args[]", 0, registers)
        };
        check(&call(ALPHA, &registers), "alpha(fd=-1, at=0x10, mode=2 [FAST])");
        check(&call(ALPHA, &[]), "alpha");
        check(&call(IN_BETA, &words(abi, &[1; 6])), "beta(<raw:0x1,0x1,0x1,0x1,0x1,0x1>)");
    }
}

#[test]
fn call_graph_entries() {
    for abi in ABIS {
        let entry = Event::new(abi)
            .named("ftrace:funcgraph_entry")
            .word("unsigned long func", ALPHA)
            .signed("int depth", 4, 2);
        check(&entry, "alpha() {");
        let Role::CallEntry(call) = entry.event_type("").role else { panic!("not an entry") };
        assert_eq!(call.depth.read(&entry.payload()), Some(2));
        for (value, expected) in [
            (None, "alpha();"),
            (Some(16), "alpha(); /* ret=0x10 */"),
            (Some(0xffff_fffe), "alpha(); /* ret=-2 */"),
            (Some(u64::MAX), "alpha(); /* ret=-1 */"),
        ] {
            assert_eq!(
                text(|out| call.leaf.write_leaf(
                    &entry.payload(),
                    value,
                    &mut Default::default(),
                    out
                )),
                expected
            );
        }
        let entry = entry.named("ftrace:fgraph_retaddr_entry").word("long retaddr", IN_BETA);
        check(&entry, "alpha() { /* <-beta+0x4/0xc0 */");
    }
}

#[test]
fn call_graph_exits() {
    for abi in ABIS {
        let exit = Event::new(abi)
            .named("ftrace:funcgraph_exit")
            .word("unsigned long func", ALPHA)
            .signed("int depth", 4, 2)
            .unsigned("unsigned long long calltime", 8, 1000)
            .unsigned("unsigned long long rettime", 8, 1750);
        check(&exit, "} /* alpha */");
        let Role::CallExit(call) = exit.event_type("").role else { panic!("not an exit") };
        assert_eq!(call.duration(&exit.payload()), Some(750));
        check(&exit.word("unsigned long retval", u64::MAX - 21), "} /* alpha ret=-22 */");
    }
}

#[test]
fn stacks() {
    for abi in ABIS {
        let declared = 8 * usize::from(abi.word.size());
        let stack = |depth, callers: &[u64]| {
            let event = Event::new(abi).named("ftrace:kernel_stack").signed("int size", 4, depth);
            event.open("unsigned long caller[8]", declared, &words(abi, callers))
        };
        check(&stack(2, &[ALPHA, IN_BETA, ALPHA]), "<stack trace>\n => alpha\n => beta");
        check(&stack(3, &[ALPHA, u64::MAX, ALPHA]), "<stack trace>\n => alpha");
        check(&stack(10, &[ALPHA; 10]), &format!("<stack trace>{}", "\n => alpha".repeat(10)));

        let callers = words(abi, &[0x40_1000, 0, 0, 0, 0, 0, 0, 0]);
        let user = Event::new(abi).named("ftrace:user_stack").bytes("long caller[8]", &callers);
        let address = if abi.word.size() == 8 { "0000000000401000" } else { "00401000" };
        check(&user, &format!("<user stack trace>\n =>  <{address}>"));
    }
}

#[test]
fn markers_and_constant_strings() {
    for abi in ABIS {
        let from = |name| Event::new(abi).named(name).word("unsigned long ip", IN_BETA);
        let marker = |text: &str| from("ftrace:print").open("char buf[]", 0, text.as_bytes());
        check(&marker("B|1|naïve %d\n\0junk"), "beta: B|1|naïve %d");
        check(&marker("no end"), "beta: no end");
        check(&from("ftrace:bputs").word("const char * str", 0xc010_0010), "beta: say \"hi\"\tnow");
        check(&from("ftrace:bputs").word("const char * str", 0x99), "beta: <raw:0x99>");
        let raw = Event::new(abi).named("ftrace:raw_data").unsigned("unsigned int id", 4, 0x201);
        check(&raw.open("char buf[]", 0, b"a\0b"), "# 201 buf: 61 00 62");
    }
}

fn printk(abi: Abi, version: &str, template: u64, arguments: &[u8]) -> Event {
    Event::of(release(abi, version))
        .named("ftrace:bprint")
        .word("unsigned long ip", ALPHA)
        .word("const char * fmt", template)
        .open("u32 buf[]", 0, arguments)
}

#[test]
fn trace_printk_packs_its_arguments() {
    for abi in ABIS {
        // No number is aligned to more than four bytes.
        let arguments = [
            &b"x\xee"[..],
            &encode(abi, 2, &[0xfffe]),
            b"hello\0\xee\xee",
            &encode(abi, 8, &[0x1_0000_0002]),
            &encode(abi, 4, &[3]),
            &words(abi, &[7, IN_BETA]),
        ]
        .concat();
        let print = |arguments| printk(abi, "6.12", 0xc010_0020, arguments);
        check(&print(&arguments), "alpha: x -2 hello 100000002   7 beta");
        check(&print(&arguments[..12]), "alpha: x -2 hello <raw:?> <raw:?> <raw:?>");
        check(&printk(abi, "6.12", 0x99, &[1, 2]), "alpha: <raw:fmt=0x99,buf=0102>");
    }
}

#[test]
fn trace_printk_stores_what_a_pointer_leads_to_since_4_16() {
    check(&printk(LE64, "4.16", 0xc010_0030, b"1.2.3.4\0\x05\0\0\0"), "alpha: 1.2.3.4 5");
    check(&printk(LE64, "4.15", 0xc010_0030, &words(LE64, &[0x1000, 5])), "alpha: <raw:0x1000> 5");
}

fn syscall(abi: Abi, version: &str, name: &'static str) -> Event {
    Event::of(release(abi, version)).named(name).signed("int __syscall_nr", 4, 1)
}

#[test]
fn system_calls() {
    for abi in ABIS {
        for (version, expected) in
            [("6.12", "sys_dup2(oldfd: a, newfd: 9)"), ("7.3", "sys_dup2(oldfd: 0xa, newfd: 9)")]
        {
            let enter = syscall(abi, version, "syscalls:sys_enter_dup2");
            check(&enter.word("unsigned int oldfd", 10).word("unsigned int newfd", 9), expected);
        }
        check(&syscall(abi, "6.12", "syscalls:sys_enter_getpid"), "sys_getpid()");
        let exit = syscall(abi, "6.12", "syscalls:sys_exit_read");
        let error = if abi.word.size() == 8 { "fffffffffffffff5" } else { "fffffff5" };
        check(
            &exit.signed("long ret", abi.word.size().into(), -11),
            &format!("sys_read -> 0x{error}"),
        );
    }
}

#[test]
fn system_calls_with_copies_of_user_memory() {
    let access = syscall(LE64, "7.3", "syscalls:sys_enter_access")
        .word("const char * filename", 0x1000)
        .word("int mode", 4)
        .located("__data_loc char[] __filename_val", b"/etc\0");
    let expected = r#"sys_access(filename: 0x1000 "/etc", mode: 4)"#;
    access.check(&[(r#""%s", __get_str(__filename_val)"#, expected)]);

    for (count, copy, expected) in [
        (2, &b"1\n"[..], r#"(31:0a) "1.", count: 2"#),
        (2, b"\0\x01", "(00:01), count: 2"),
        (64, b"ab", r#"(61:62, ...) "ab"..., count: 0x40"#),
    ] {
        let write = syscall(LE64, "7.3", "syscalls:sys_enter_write")
            .word("const char * buf", 0x1000)
            .word("size_t count", count)
            .located("__data_loc char[] __buf_val", copy);
        check(&write, &format!("sys_write(buf: 0x1000 {expected})"));
    }
}

#[test]
fn openat_names_its_flags() {
    let print_format = r#""%s", __print_flags(REC->flags, "|", { 01, "O_WRONLY" },
        { 0100, "O_CREAT" }, { 0200000, "O_DIRECTORY" })"#;
    for (flags, expected) in [
        (0, "O_RDONLY"),
        (0o200000, "O_RDONLY|O_DIRECTORY, mode: 0644"),
        (0o101, "O_WRONLY|O_CREAT, mode: 0644"),
    ] {
        let open = syscall(LE64, "7.3", "syscalls:sys_enter_openat")
            .word("int dfd", 3)
            .word("const char * filename", 4096)
            .word("int flags", flags)
            .word("umode_t mode", 0o644)
            .located("__data_loc char[] __filename_val", b"a\0");
        let expected = format!(r#"sys_openat(dfd: 3, filename: 4096 "a", flags: {expected})"#);
        open.check(&[(print_format, &expected)]);
    }
}

#[test]
fn an_event_probe_shows_a_string_that_it_could_not_fetch() {
    let event = Event::new(LE64)
        .located("__data_loc char[] good", b"a\0")
        .located("__data_loc char[] bad", b"");
    event.check(&[(
        r#"" good=\"%s\" bad=\"%s\"", __get_str(good), __get_str(bad)"#,
        r#" good="a" bad=(fault)"#,
    )]);
}

#[test]
fn probes() {
    for abi in ABIS {
        let at = |place| Event::new(abi).named("mine:probe").word("long __probe_ip", place);
        at(0x40_1000).check(&[(r#""(%lx)", REC->__probe_ip"#, "(0x401000)")]);
        let entry = at(ALPHA)
            .signed("s32 fd", 4, -100)
            .array("s16 pair[]", 2, &[0xffff, 2])
            .located("__data_loc char[] path", b"/tmp\0")
            .located("__data_loc char[] bad", b"")
            .descriptors("__data_loc char[][2] argv", 8, &[b"ls\0", b"\0"]);
        for (template, arguments, expected) in [
            ("fd=%d", "REC->fd", "fd=-100"),
            ("pair={%d,%d}", "REC->pair[0], REC->pair[1]", "pair={-1,2}"),
            (r#"path=\"%s\""#, "__get_str(path)", r#"path="/tmp""#),
            (r#"bad=\"%s\""#, "__get_str(bad)", "bad=(fault)"),
            (r#"v={\"%s\",\"%s\"}"#, "__get_str(argv[0]), __get_str(argv[1])", r#"v={"ls",""}"#),
        ] {
            let print_format = format!(r#""(%lx) {template}", REC->__probe_ip, {arguments}"#);
            entry.check(&[(&print_format, &format!("(alpha+0x0/0x40) {expected}"))]);
        }
    }
}

#[test]
fn return_probes() {
    let print_format = r#""(%lx <- %lx) r=0x%x", REC->__probe_func, REC->__probe_ret_ip, REC->r"#;
    for (function, caller, expected) in [
        (ALPHA, IN_BETA, "(beta+0x4/0xc0 <- alpha) r=0x1f"),
        (0x40_1000, 0x40_2000, "(0x402000 <- 0x401000) r=0x1f"),
    ] {
        let event = Event::new(LE64)
            .word("unsigned long __probe_func", function)
            .word("unsigned long __probe_ret_ip", caller)
            .unsigned("u32 r", 4, 31);
        event.check(&[(print_format, expected)]);
    }
}

#[test]
fn a_synthetic_events_stack_starts_with_its_depth() {
    for abi in ABIS {
        let stack = words(abi, &[2, IN_BETA, ALPHA]);
        let event = Event::new(abi).descriptors("__data_loc unsigned long[] st", 8, &[&stack]);
        let expected = "STACK:\n=> beta+0x4/0xc0\n=> alpha+0x0/0x40";
        event.check_strings(&[("__get_stacktrace(st)", expected)]);
    }
}

#[test]
fn timer_latency() {
    let event = Event::new(LE64)
        .named("ftrace:timerlat")
        .unsigned("unsigned int seqnum", 4, 12)
        .signed("int context", 4, 0)
        .unsigned("u64 timer_latency", 8, 932);
    check(&event, "#12    context    irq timer_latency       932 ns");
}

#[test]
fn a_cut_event_is_marked() {
    let event = function(Event::new(LE64), ALPHA, IN_BETA);
    let message = event.event_type("").message;
    assert_eq!(render(&*message, &event.payload()[..8]), "<raw:?>");
    assert_eq!(render(&*message, &event.payload()[..16]), "alpha<raw:?>");
}

#[test]
fn the_context_column() {
    for (version, flags, count, expected) in [
        ("6.12", 0x00, 0x00, "....."),
        ("6.12", 0x2d, 0x21, "dNh12"),
        ("6.12", 0x94, 0x0a, "bnsa."),
        ("6.12", 0xc9, 0x00, "D.Z.."),
        ("6.12", 0x02, 0x00, "X...."),
        ("6.13", 0x02, 0x00, ".l..."),
    ] {
        let column = ContextColumn::as_kernel(&release(LE64, version));
        assert_eq!(text(|out| column.write(&[0, 0, flags, count], &mut out.room())), expected);
    }
}
