//! The made-up kernel: its events, their formats, and its symbols.

use std::fmt::Write;

use super::Shape;

pub const FUNCTIONS: [&str; 4] = ["outer", "middle", "inner", "other"];
pub(super) const PRINTK: &str = "0xc0002000 : \"step %d of %s\\n\"\n";
const PRINTK_ADDRESS: u64 = 0xc000_2000;

/// Where one of [`FUNCTIONS`] starts. It fits in a `long` of either size.
pub fn function_address(index: usize) -> u64 {
    0xc000_1000 + 0x100 * index as u64
}

pub(super) fn kallsyms(shape: Shape) -> String {
    let line =
        |(index, name)| format!("{:01$x} t {name}\n", function_address(index), 2 * shape.word);
    FUNCTIONS.iter().chain(&["_etext"]).enumerate().map(line).collect()
}

#[derive(Clone, Debug)]
pub enum Event {
    /// `test:tick`, which prints `serial=1 state=busy label=text`.
    Tick {
        serial: u64,
        state: i32,
        label: String,
    },
    /// `sched:sched_switch`, from one task to another.
    Switch([(i32, String); 2]),
    /// `sched:sched_process_fork`, with the child's tid and name.
    Fork(i32, String),
    /// A function is an index into [`FUNCTIONS`].
    Entry {
        function: usize,
        depth: u64,
    },
    Exit {
        function: usize,
        depth: u64,
        called: u64,
        returned: u64,
    },
    /// A `trace_printk` that prints `step 1 of all`.
    Step(i32),
    /// Has an id that no format has.
    Undescribed,
}

impl Event {
    pub fn tick(serial: u64) -> Self {
        Self::Tick { serial, state: 0, label: String::new() }
    }

    /// Appends the fields that [`systems`] declares, each at its natural alignment.
    pub(super) fn encode(&self, tid: i32, shape: Shape, out: &mut Vec<u8>) {
        let (word, int) = (shape.word, |value: i32| u64::from(value.cast_unsigned()));
        let start = out.len();
        let put = |out: &mut Vec<u8>, numbers: &[(usize, u64)]| {
            for &(size, value) in numbers {
                out.resize(start + (out.len() - start).next_multiple_of(size), 0);
                shape.put(out, size, value);
            }
        };
        let head = |out: &mut Vec<u8>, id| put(out, &[(2, id), (2, 0), (4, int(tid))]);
        match self {
            Self::Tick { serial, state, label } => {
                head(out, 100);
                put(
                    out,
                    &[(8, *serial), (4, int(*state)), (4, (label.len() as u64 + 1) << 16 | 24)],
                );
                out.extend(label.bytes().chain([0]));
            }
            Self::Switch(tasks) => {
                head(out, 101);
                for (index, (pid, comm)) in tasks.iter().enumerate() {
                    out.extend(comm.bytes().chain([0; 16]).take(16));
                    put(out, &[(4, int(*pid)), (4, 120), (word, 1)][..3 - index]);
                }
            }
            Self::Fork(pid, comm) => {
                head(out, 102);
                out.extend(comm.bytes().chain([0; 16]).take(16));
                put(out, &[(4, int(*pid))]);
            }
            Self::Entry { function, depth } => {
                head(out, 11);
                put(out, &[(word, function_address(*function)), (4, *depth)]);
            }
            Self::Exit { function, depth, called, returned } => {
                head(out, 10);
                put(out, &[(word, function_address(*function)), (4, *depth), (4, 0)]);
                put(out, &[(8, *called), (8, *returned)]);
            }
            Self::Step(step) => {
                head(out, 6);
                put(out, &[(word, function_address(0)), (word, PRINTK_ADDRESS), (4, int(*step))]);
                out.extend(b"all\0");
            }
            Self::Undescribed => head(out, 999),
        }
    }
}

/// Each system's name and formats, `ftrace` first.
pub(super) fn systems(shape: Shape) -> [(&'static str, Vec<String>); 3] {
    let function = ("unsigned long func", shape.word);
    let entry = format(
        "funcgraph_entry",
        11,
        &[function, ("int depth", 4)],
        r#""--> %ps (%d)", (void *)REC->func, REC->depth"#,
    );
    let exit = format(
        "funcgraph_exit",
        10,
        &[
            function,
            ("int depth", 4),
            ("unsigned int overrun", 4),
            ("unsigned long long calltime", 8),
            ("unsigned long long rettime", 8),
        ],
        r#""<-- %ps (%d)", (void *)REC->func, REC->depth"#,
    );
    let step = format(
        "bprint",
        6,
        &[("unsigned long ip", shape.word), ("const char * fmt", shape.word), ("u32 buf[]", 0)],
        r#""%ps: %s", (void *)REC->ip, REC->fmt"#,
    );
    let tick = format(
        "tick",
        100,
        &[("u64 serial", 8), ("int state", 4), ("__data_loc char[] label", 4)],
        r#""serial=%llu state=%s label=%s", REC->serial, __print_symbolic(REC->state, { 0, "idle" }, { 1, "busy" }, { -1, "failed" }), __get_str(label)"#,
    );
    let switch = format(
        "sched_switch",
        101,
        &[
            ("char prev_comm[16]", 16),
            ("pid_t prev_pid", 4),
            ("int prev_prio", 4),
            ("long prev_state", shape.word),
            ("char next_comm[16]", 16),
            ("pid_t next_pid", 4),
            ("int next_prio", 4),
        ],
        r#""%s:%d %s ==> %s:%d", REC->prev_comm, REC->prev_pid, __print_flags(REC->prev_state, "|", { 1, "S" }, { 2, "D" }), REC->next_comm, REC->next_pid"#,
    );
    let fork = format(
        "sched_process_fork",
        102,
        &[("char child_comm[16]", 16), ("pid_t child_pid", 4)],
        r#""%s:%d", REC->child_comm, REC->child_pid"#,
    );
    [("ftrace", vec![entry, exit, step]), ("test", vec![tick]), ("sched", vec![switch, fork])]
}

/// Each field is its declaration and its size.
fn format(name: &str, id: u16, fields: &[(&str, usize)], print_format: &str) -> String {
    let common = [
        ("unsigned short common_type", 2),
        ("unsigned char common_flags", 1),
        ("unsigned char common_preempt_count", 1),
        ("int common_pid", 4),
    ];
    let (mut text, mut offset) = (format!("name: {name}\nID: {id}\nformat:\n"), 0usize);
    for group in [&common, fields] {
        for &(declaration, size) in group {
            offset = offset.next_multiple_of(if declaration.ends_with(']') { 1 } else { size });
            let signed =
                u8::from(["int", "long", "pid_t"].iter().any(|name| declaration.starts_with(name)));
            writeln!(
                text,
                "\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
            )
            .unwrap();
            offset += size;
        }
        text.push('\n');
    }
    text + &format!("print fmt: {print_format}\n")
}
