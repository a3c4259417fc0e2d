// The tooltip of the cell under the pointer. Its value is NaN where there are no inputs.
const { name, numbers, left, top, cell, shape, channels_first, meaning } = panels.data;
const i = special_vars.index;
const [row, column] = [special_vars.y - top[i], special_vars.x - left[i]].map((d) => Math.floor(d / cell[i]));
const index = row * numbers[i].shape[1] + column;
const [neuron, amount] = [numbers[i][index], images.data.value[i][index]];
if (!(neuron >= 0)) return name[i];

let rest = neuron;
const place = [];
for (const side of [...shape[i]].reverse()) {
  place.unshift(rest % side);
  rest = Math.floor(rest / side);
}
if (channels_first[i]) place.push(place.shift());
const axes = ["row", "column", "channel"].slice(-place.length);
const where = place.length > 1 ? ` (${place.map((at, k) => `${axes[k] ?? ""} ${at}`).join(", ")})` : "";
const reading = Number.isFinite(amount) ? `: ${meaning[i]} = ${Number(amount.toPrecision(4))}` : "";
return `${name[i]}[${neuron}]${where}${reading}`;
