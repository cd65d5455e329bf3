// What a reader would find cut off or broken on the page, as a list of sentences.
() => {
  const faults = [];
  const lineCount = (rects) => new Set(Array.from(rects, (rect) => Math.round(rect.bottom / 4))).size;
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const block of document.querySelectorAll("pre, .scrolls, .routing, .tag")) {
    if (block.scrollWidth > block.clientWidth + 1) faults.push(`cut off: ${block.textContent.slice(0, 40)}`);
  }
  // Only a phone's lines are too short for a name.
  for (const name of innerWidth > 700 ? document.querySelectorAll(".name:not(pre *, summary *)") : []) {
    if (name.offsetHeight > 1.5 * parseFloat(getComputedStyle(name).lineHeight)) faults.push(`broken: ${name.textContent}`);
  }
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\w{4,}/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (lineCount(range.getClientRects()) > 1) faults.push(`broken inside a word: ${word.input}`);
    }
  }
  return faults;
}
