import "./values.css";
import { useState } from "preact/hooks";
import { Await, Banner, Button, Figures, Grid, Plot, Select, TextInput, useRequest } from "../shared";
import { HeatMap } from "./HeatMap";

interface Props {
  uri: string;
  name: string;
  /** The tensor as the file has it: a quantized layer's codes, and not its weights. */
  stored?: boolean;
}

export function TensorView({ uri, name, stored = false }: Props) {
  const [slice, setSlice] = useState("");
  const [chosenAxes, setAxes] = useState<{ down?: number; across?: number }>({});
  const answer = useRequest("tensor/picture", { uri, name, stored, slice, ...chosenAxes });
  return (
    <>
      <h2>{name}</h2>
      <div class="toolbar">
        <TextInput label="Slice" placeholder="Slice, such as [0, :8]" value={slice} onChange={setSlice} />
        <Button icon="screen-full" title="Show the whole tensor" disabled={!slice} onClick={() => setSlice("")} />
      </div>
      <Await answer={answer}>
        {({ facts, axes, histogram, heat_map: map, unread }) =>
          unread ? (
            <Banner severity="info">{unread}</Banner>
          ) : (
            <>
              <Figures figures={facts} />
              <div class="split">
                {histogram && <Plot plot={histogram} />}
                {map && (
                  <HeatMap map={map} onZoom={setSlice}>
                    {axes.length > 0 && (
                      <Axes axes={axes} down={map.down ?? 0} across={map.across} onChange={setAxes} />
                    )}
                  </HeatMap>
                )}
              </div>
              <ExactValues key={slice} uri={uri} name={name} stored={stored} slice={slice} />
            </>
          )
        }
      </Await>
    </>
  );
}

interface Pair {
  down: number;
  across: number;
}

function Axes({ axes, down, across, onChange }: Pair & { axes: string[]; onChange(axes: Pair): void }) {
  // Choosing the other side's axis swaps the two.
  const setDown = (axis: number) => onChange({ down: axis, across: axis === across ? down : across });
  const setAcross = (axis: number) => onChange({ down: axis === down ? across : down, across: axis });
  return (
    <div class="toolbar">
      Down
      <Select label="Down" options={axes} value={axes[down]} onChange={(axis) => setDown(axes.indexOf(axis))} />
      Across
      <Select label="Across" options={axes} value={axes[across]} onChange={(axis) => setAcross(axes.indexOf(axis))} />
    </div>
  );
}

function ExactValues(tensor: Props & { slice: string }) {
  const [place, setPlace] = useState<Pair>({ down: 0, across: 0 });
  const { value } = useRequest("tensor/page", { ...tensor, ...place });
  if (!value?.pages_down) return null;
  const { grid, down, across, pages_down, pages_across } = value;
  const turn = (icon: string, title: string, next: Pair) => {
    const inside = next.down >= 0 && next.down < pages_down && next.across >= 0 && next.across < pages_across;
    return <Button icon={icon} title={title} disabled={!inside} onClick={() => setPlace(next)} />;
  };
  return (
    <section class="exact stack">
      <div class="toolbar">
        <h2>Values</h2>
        {turn("chevron-up", "Earlier rows", { down: down - 1, across })}
        {turn("chevron-down", "Later rows", { down: down + 1, across })}
        {turn("chevron-left", "Earlier columns", { down, across: across - 1 })}
        {turn("chevron-right", "Later columns", { down, across: across + 1 })}
      </div>
      <Grid label="Values" grid={grid} />
    </section>
  );
}
