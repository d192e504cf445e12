//! Constants and types from BTF.

use std::fs;
use std::path::{Path, PathBuf};

use tracemill_tracefmt::{Abi, Btf, BtfError, Host, Kernel, lazy};

use crate::btf_builder::BtfBuilder;
use crate::event::{ABIS, BE32, BE64, Event, LE32, LE64, encode, kernel};

pub fn vmlinux(abi: Abi) -> BtfBuilder {
    let mut btf = BtfBuilder::new(abi);
    let (short, unsigned) = (btf.int(2, true), btf.int(4, false));
    btf.typedef("level_t", short);
    btf.enumeration("state", 4, &[("IDLE", 0), ("BUSY", 3), ("TWICE", 1)]);
    btf.enumeration("", 4, &[("FAILED", -2), ("lower_case", 5), ("TWICE", 2)]);
    btf.enumeration("", 8, &[("HUGE", 1 << 40)]);
    let bits = btf.record("struct", 4, &[("level", unsigned, 0, 4), ("mode", unsigned, 4, 3)]);
    btf.record("union role", 4, &[("word", unsigned, 0, 0), ("", bits, 0, 0)]);
    let pair = btf.array(short, 2);
    let members = [("id", unsigned, 0, 0), ("pair", pair, 32, 0), ("top", unsigned, 64, 8)];
    btf.record("struct item", 12, &members);
    let itself = btf.pointer(short) + 1;
    btf.typedef("endless_t", itself);
    btf
}

pub fn with_btf(abi: Abi, btf: Btf) -> Event {
    Event::of(Kernel { btf: lazy(move || Some(btf)), ..kernel(abi) })
}

pub fn sample(abi: Abi, btf: Btf) -> Event {
    let item = [encode(abi, 4, &[77]), encode(abi, 2, &[5, 0xffff]), vec![9, 0, 0, 0]].concat();
    with_btf(abi, btf).unsigned("u32 state", 4, 3).bytes("struct item item", &item)
}

#[test]
fn constants_and_types() {
    for abi in ABIS {
        let event = sample(abi, vmlinux(abi).build());
        event.check_strings(&[(
            r#"__print_symbolic(REC->state, { IDLE, "idle" }, { BUSY, "busy" })"#,
            "busy",
        )]);
        event.check_values(&[
            ("1 << BUSY", 8),
            ("IDLE - 1", -1),
            ("FAILED", -2),
            ("lower_case", 5),
            ("HUGE", 1 << 40),
            ("(level_t)0x18000", -32768),
            ("(enum state)-1", 0xffff_ffff),
            ("sizeof(struct item) + sizeof(level_t)", 14),
            ("REC->item.id", 77),
            ("REC->item.pair[1]", -1),
            ("(&REC->item)->top", 9),
            ("(long)((struct item *)0x100 + REC->state)", 0x124),
            ("(long)&((struct item *)0)->pair", 4),
        ]);
    }
}

#[test]
fn a_union_of_bit_fields() {
    let print_format = r#""%s", ({ const char *ret = p->buffer + p->len; union role role;
        role.word = REC->word; trace_seq_printf(p, "l%u m%u%c", role.level, role.mode, 0); ret; })"#;
    for (abi, expected) in [(LE64, "l4 m5"), (LE32, "l4 m5"), (BE64, "l2 m3"), (BE32, "l2 m3")] {
        let event = with_btf(abi, vmlinux(abi).build()).unsigned("u32 word", 4, 0x2600_00d4);
        event.check(&[(print_format, expected)]);
    }
}

#[test]
fn what_btf_lacks_or_contradicts_stays_raw() {
    let event = sample(LE64, vmlinux(LE64).build());
    for (argument, expected) in [
        ("ABSENT", "<raw:ABSENT=?>"),
        ("TWICE", "<raw:TWICE=?>"),
        ("sizeof(union item)", "<raw:item=?>"),
        ("(endless_t)REC->state", "<raw:state=0x3>"),
        ("((union role){ REC->state }).absent", "<raw:state=0x3>"),
    ] {
        assert_eq!(event.print(&format!(r#""%d", {argument}"#)), expected);
    }
}

#[test]
fn btf_is_loaded_only_when_an_event_needs_it() {
    let event = Event::of(Kernel { btf: lazy(|| panic!("BTF was loaded")), ..kernel(LE64) })
        .word("struct page * page", 16);
    assert_eq!(event.event_type(r#""%d", BUSY"#).fields.len(), 1);
    event.check(&[(r#""%lx", (unsigned long)(struct page *)REC->page"#, "10")]);
}

/// An empty folder for one test.
fn folder(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&path).ok();
    fs::create_dir_all(&path).unwrap();
    path
}

#[test]
fn modules_build_on_vmlinux_and_the_events_own_wins() {
    let (folder, base) = (folder("btf-modules"), vmlinux(LE64));
    for (name, value) in [("demo", 10), ("other", 20)] {
        let mut module = base.module();
        module.enumeration("", 4, &[("SHARED", value)]);
        module.typedef("short_t", 1);
        fs::write(folder.join(name), module.bytes()).unwrap();
    }
    assert!(matches!(Btf::load(&folder), Err(BtfError::NoBase(_))));
    fs::write(folder.join("vmlinux"), base.bytes()).unwrap();
    fs::write(folder.join("README"), "not BTF").unwrap();

    let print_format = r#""%d %d %zu", SHARED, BUSY, sizeof(short_t)"#;
    let event = with_btf(LE64, Btf::load(&folder).unwrap());
    assert_eq!(event.print(print_format), "10 3 2");
    assert_eq!(event.named("third:sample").print(print_format), "<raw:SHARED=?> 3 2");
    let one_module = with_btf(LE64, Btf::load(&folder.join("other")).unwrap());
    assert_eq!(one_module.print(print_format), "20 3 2");
    assert!(matches!(Btf::load(&folder.join("absent")), Err(BtfError::Io { .. })));
}

#[test]
fn a_damaged_file_is_refused_with_its_offset() {
    let good = vmlinux(LE64).bytes();
    let mut strange = good.clone();
    strange[24 + 7] = 31;
    for (bytes, expected) in [
        (b"text".to_vec(), "at offset 0: it does not start with BTF's magic number"),
        (good[..40].to_vec(), "at offset 40: the file is cut off"),
        (strange, "at offset 24: a type is of an unknown kind"),
    ] {
        let error = Btf::from_bytes("vmlinux", bytes).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_hosts_btf_is_used_only_for_its_own_traces() {
    let (root, symbols) = (folder("btf-host"), "1000 T a\n1040 T b\n");
    for (path, content) in [
        ("proc/sys/kernel/osrelease", b"6.12.0\n".to_vec()),
        ("proc/kallsyms", symbols.into()),
        ("sys/kernel/btf/vmlinux", vmlinux(LE64).bytes()),
    ] {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
    let host = Host { root };
    let btf = host.btf_for("6.12.0", || symbols.into()).unwrap();
    with_btf(LE64, btf).check_values(&[("BUSY", 3)]);
    assert!(host.btf_for("6.12.1", || symbols.into()).is_none());
    assert!(host.btf_for("6.12.0", || "1000 T a\n1080 T b\n".into()).is_none());
    assert!(host.btf_for("6.12.0", Vec::new).is_none());
}
