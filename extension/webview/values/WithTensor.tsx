import "./WithTensor.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../shared";

interface Props {
  /** The view of the chosen tensor, if there is one. */
  tensor: ComponentChildren;
  onClose(): void;
  /** The tree or grids to choose from. */
  children: ComponentChildren;
}

/** A list of tensors, with the chosen one beside it or, in a narrow panel, below it. */
export function WithTensor({ tensor, onClose, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const focus = (selector: string) => box.current?.querySelector<HTMLElement>(selector)?.focus();
  // A plot that leads here is gone by now, and the focus with it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) focus("aside input");
  }, []);
  const close = () => {
    onClose();
    focus("[role=treegrid], [role=grid]");
  };
  return (
    // biome-ignore lint/a11y: Escape works from any control inside.
    <div ref={box} class="keys" onKeyDown={({ key }) => key === "Escape" && close()}>
      {children}
      {tensor && (
        <aside class="stack" aria-label="Tensor">
          <Button icon="close" title="Close the tensor (Escape)" onClick={close} />
          {tensor}
        </aside>
      )}
    </div>
  );
}
