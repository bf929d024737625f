// morph makes a node like another. It keeps what it can, and with it the focus, the
// scrolling, the selected text, what was typed and what was unfolded.
export function morph(node, fresh) {
  if (isText(node)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.name === "once") return; // a form keeps its id, even if a refresh falls between two clicks
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }

  // Elements are paired by kind and then left where they are, since one that moves loses the focus.
  const spare = Map.groupBy([...node.children].reverse(), kind);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(kind(child))?.pop(), child]);
  for (const unused of spare.values()) unused.forEach((child) => child.remove());
  let next = node.firstChild;
  const drop = () => {
    const unwanted = next;
    next = next.nextSibling;
    unwanted.remove();
  };
  for (let [kept, child] of pairs) {
    if (isText(child) && isText(next)) kept = next;
    while (kept && kept !== next && isText(next)) drop();
    if (kept) morph(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else node.insertBefore(kept ?? child, next);
  }
  while (next) drop();
}

const isText = (node) => node?.nodeType === Node.TEXT_NODE;

const kind = (node) => `${node.nodeName}#${node.id}/${node.dataset?.key}`;
