//! Unfinished recordings that an earlier version left. Each layout's must open for ever.

use serde_json::{Value, json};

use crate::run::{Folder, json_lines, recorded};

/// The ticks' serial numbers, and each gap's CPU, cause, beginning and end.
fn contents(printed: &str) -> (Vec<u64>, Vec<Value>) {
    let lines = json_lines(printed);
    let (gaps, ticks): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line["gap"].is_object());
    assert!(ticks.iter().all(|tick| tick["comm"] == "learnt"));
    let gap = |line: &Value| {
        json!([line["cpu"], line["gap"]["cause"], line["gap"]["begin"], line["gap"]["end"]])
    };
    let mut gaps: Vec<_> = gaps.into_iter().map(gap).collect();
    gaps.sort_by_key(Value::to_string);
    (ticks.iter().map(|tick| tick["fields"]["serial"].as_u64().unwrap()).collect(), gaps)
}

#[test]
fn layout_1_opens_whole_and_can_be_finished() {
    let folder = Folder::empty();
    folder.run(&format!("cp -R '{}'/* .", recorded("layout-1").display())).ok();
    for (name, first) in [("killed.dat", 1), ("rolled.dat", 931), ("finishing.dat", 1)] {
        // The last chunk of CPU 1, which has the even ticks, is torn.
        let ticks = (first..2000).filter(|tick| tick % 2 == 1 || *tick <= 1984).collect();
        let mut gaps = vec![
            json!([0, "dropped", null, null]),
            json!([0, "cut_off", 1999, null]),
            json!([1, "cut_off", 1984, null]),
            json!([2, "cut_off", 1899, null]),
        ];
        gaps.extend((0..3).filter(|_| first > 1).map(|cpu| json!([cpu, "expired", null, first])));
        gaps.sort_by_key(Value::to_string);
        let (expected, print) = ((ticks, gaps), format!("tracemill print --format json {name}"));
        assert_eq!(contents(&folder.run(&print).fails(1, "did not finish")), expected);
        assert!(folder.run(&format!("tracemill info {name}")).out.contains("fixture"));

        assert_eq!(folder.run(&format!("tracemill recover {name}")).status, Some(0));
        assert_eq!(contents(&folder.run(&print).whole()), expected);
        let verdict = folder.run(&format!("tracemill check {name}")).out;
        assert!(verdict.contains(", as the recorder did not finish."), "{verdict}");
    }
    assert_eq!(folder.run("ls").ok(), "finishing.dat\nkilled.dat\nrolled.dat\n");
}
