import { useState } from "preact/hooks";
import { Await, Button, useRequest } from "../shared";
import { TensorView } from "../values/TensorView";

interface Props {
  uri: string;
  other: string;
  rules: string[];
  name: string;
}

/** One row's tensor, from either file. The slice stays when the file is switched. */
export function ComparedTensor(props: Props) {
  const [chosen, setChosen] = useState(0);
  const answer = useRequest("diff/sides", props);
  const sides = answer.value ?? [];
  const shown = sides[chosen] ?? sides[0];
  const inOrder = sides.toSorted((a, b) => Number(b.is_first) - Number(a.is_first));
  return (
    <>
      <div class="toolbar">
        {inOrder.map((side) => (
          <Button key={side.label} pressed={side === shown} onClick={() => setChosen(sides.indexOf(side))}>
            {side.label}
          </Button>
        ))}
      </div>
      <Await answer={answer} />
      {shown && <TensorView uri={shown.is_first ? props.uri : props.other} name={shown.name} />}
    </>
  );
}
