// Offers a file that the live page's server has sent, as its name and its bytes in base 64.
window.femwalkSave = (file) => {
  if (!file) return;
  const bytes = Uint8Array.from(atob(file[1]), (letter) => letter.charCodeAt(0));
  const address = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href: address, download: file[0] }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
};
