"""The heat kernel in a support vector machine (eq. 31): many points shape it, and 24 train it."""

from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import femwalk as fw

points, labels = make_moons(1000, noise=0.1, random_state=0)
walk = fw.Walk(fw.Domain.around(points), fw.Samples(points), model="diffusion-map", max_nodes=5000)
t = walk.suggest_time()

heat = GridSearchCV(SVC(kernel=fw.HeatKernel(walk, t)), {"kernel__t": [t, t / 10, t / 100]}, cv=3)
gauss = GridSearchCV(SVC(), {"gamma": [0.1, 1, 10]}, cv=3)
scores = [each.fit(points[:24], labels[:24]).score(points, labels) for each in (heat, gauss)]
print(f"accuracy: heat kernel {scores[0]:.3f}, Gaussian kernel {scores[1]:.3f}")
