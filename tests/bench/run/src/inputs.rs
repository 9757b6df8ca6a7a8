//! Seeded inputs for the real programs.

use fastrand::Rng;

const WORDS: &str = "the compiler keeps each value in a register until another needs it more and \
    then writes it to memory where seventeen older values already wait for their next use";

pub fn prose(sentences: usize) -> String {
    let (words, mut random): (Vec<_>, _) = (WORDS.split(' ').collect(), Rng::with_seed(1));
    let sentence = |_| {
        let chosen = (0..random.usize(6..16)).map(|_| words[random.usize(..words.len())]);
        chosen.collect::<Vec<_>>().join(" ") + ".\n"
    };
    (0..sentences).map(sentence).collect()
}

pub fn javascript(classes: usize) -> String {
    let mut random = Rng::with_seed(2);
    let class = |index| {
        let [first, second, third] = [(); 3].map(|()| expression(&mut random, 4));
        format!(
            "export class Widget{index} {{
  constructor(width, height, {{ depth = {index}, ...rest }} = {{}}) {{ this.size = {first}; this.rest = rest; }}
  async measure(width, height, depth) {{
    for (const item of this.rest?.items ?? []) {{ if ({second}) {{ await item(`w${{width}}`); }} else continue; }}
    return [width, height].map((depth) => {third});
  }}
}}\n"
        )
    };
    (0..classes).map(class).collect()
}

fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return ["width", "height", "depth", "1000", "0.5", "\"px\"", "true"][random.usize(..7)]
            .into();
    }
    let (left, right) = (expression(random, depth - 1), expression(random, depth / 2));
    match random.usize(..8) {
        0 => format!("Math.max({left}, {right})"),
        1 => format!("({left} ? {right} : undefined)"),
        other => format!("({left} {} {right})", ["+", "*", "&&", "||", "<", "-"][other - 2]),
    }
}
