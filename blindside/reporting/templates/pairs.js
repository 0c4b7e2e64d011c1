// The pickers of the paired comparison. Every number was computed and rounded when the report was written.
for (const box of document.querySelectorAll(".pairs")) {
  const contests = JSON.parse(box.querySelector("script").textContent);
  const [first, second, contest] = box.querySelectorAll("select");
  const [answer, detail] = box.querySelector("output").children;
  const negated = (figure) => (figure === "0.0" ? figure : `−${figure}`.replace("−−", ""));
  const fill = (select, names, chosen) => {
    select.replaceChildren(...names.map((name) => new Option(name)));
    select.selectedIndex = chosen;
  };

  const compare = () => {
    const { attacks, pairs } = contests[contest.selectedIndex];
    const [i, j] = [first.selectedIndex, second.selectedIndex];
    if (i === j) {
      [answer.textContent, detail.textContent] = ["Choose two different attacks.", ""];
      return;
    }
    let [rate, targets, stronger, one, other, gap, low, high] = pairs[i < j ? `${i},${j}` : `${j},${i}`];
    if (i > j) [one, other, gap, low, high] = [other, one, negated(gap), negated(high), negated(low)];
    answer.textContent = stronger === null ? "These images cannot tell the two apart." : `${attacks[stronger]} is stronger.`;
    const scope = targets ? ` on ${targets} shared target${targets > 1 ? "s" : ""}` : "";
    detail.textContent =
      `The ${rate}${scope} is ${one} for the first and ${other} for the second: ` +
      `a difference of ${gap} points (95% interval ${low} to ${high}).`;
  };

  const choose = () => {
    const { attacks, chosen } = contests[contest.selectedIndex];
    const kept = [first, second].map((select) => attacks.indexOf(select.selectedOptions[0]?.textContent));
    const [i, j] = kept.includes(-1) ? chosen : kept;
    fill(first, attacks, i);
    fill(second, attacks, j);
    compare();
  };

  fill(contest, contests.map(({ name }) => name), 0);
  contest.onchange = choose;
  first.onchange = second.onchange = compare;
  choose();
}
