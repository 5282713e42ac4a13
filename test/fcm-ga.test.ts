import { expect, test } from 'vitest';
import { readWorkload } from '../src/index.ts';
import { classesOf } from '../src/methods/assignment/fcm-ga.ts';
import { dataPath, describeWithData } from './support/reference-data.ts';

describeWithData('fcm-ga on the NASA log', () => {
  test('splits the first 1,000 jobs as published', () => {
    const { jobs } = readWorkload(dataPath('logs/NASA-iPSC-1993-3.1-cln.swf.gz'));
    const classes = classesOf(jobs.slice(0, 1000).map((job) => job.runtimeMs / 1000));
    const sizeOf = (name) => classes.filter((each) => each === name).length;
    expect(['heavy', 'medium', 'light'].map(sizeOf)).toEqual([22, 69, 909]);
  });
});
