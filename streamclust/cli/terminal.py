from streamclust.observe.phrases import printable as printable
