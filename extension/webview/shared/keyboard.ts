const ARROWS: Record<string, [down: number, across: number] | undefined> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** The nearest index that a list of this length has. */
export function within(index: number, length: number): number {
  return Math.max(0, Math.min(Math.floor(index), length - 1));
}

/** What makes a picture one stop for Tab, walked with the arrow keys and chosen from with Enter. */
export function walkable(label: string, move: (down: number, across: number) => void, choose?: () => void) {
  const onKeyDown = (event: KeyboardEvent) => {
    const step = ARROWS[event.key];
    if (event.key === "Enter") choose?.();
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move(...step);
  };
  return { role: "application", "aria-label": label, tabIndex: 0, onKeyDown } as const;
}
